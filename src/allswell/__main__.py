from allswell.cli import main

main()
