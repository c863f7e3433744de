"""The stages of a run: trigger, load, recover, gate, loop, outbox, settle.

`triggers.py` is the way in and `stages.py` is the order of things. The three modes are `digest/`, `each.py` and
`answer.py`.
"""
