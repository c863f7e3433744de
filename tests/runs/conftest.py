from support.desk import make_desk  # noqa: F401
from support.watch import board, digest, live, owner, reader, receiver, report, resident, runtime  # noqa: F401
