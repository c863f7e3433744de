"""Tables, transactions and migrations: the only place with SQL of our own."""
