"""How long an idle IMAP poll takes with 100 and with 10,000 old messages, on a real Dovecot.

Run `python bench/imap_idle.py`. It exits 1 if a poll fetches a message or the large mailbox takes over twice as long.
"""

import asyncio
import imaplib
import statistics
import sys
import time
from datetime import timedelta
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from allswell.clock import Clock
from allswell.connectors.mail.imap import ImapSource
from servers.dovecot import Dovecot
from support.contexts import context_for

SIZES = (100, 10_000)
POLLS = 50


async def main():
    clock = Clock()
    context = context_for(Path.cwd(), clock)
    since = clock.now() - timedelta(days=1)
    with Dovecot() as server:
        mailboxes = {}
        for size in SIZES:
            server.new_account()
            for number in range(size):
                server.add(f"Subject: Old {number}\n\nText\n".encode(), at=since - timedelta(days=30))
            server.messages()  # Old mail has been seen by its owner's mail program.
            source = ImapSource(**server.settings())
            mailboxes[size] = source, (await source.read(context, "INBOX", None, since)).cursor

        # Dovecot lists a maildir afresh for a second or two after each change, and the seeding was one.
        await clock.sleep(3)
        times = {size: [] for size in SIZES}
        with mock.patch.object(imaplib.IMAP4, "send", autospec=True, side_effect=imaplib.IMAP4.send) as sent:
            # In turns, so that a busy machine slows both alike.
            for _ in range(POLLS):
                for size, (source, cursor) in mailboxes.items():
                    start = time.perf_counter()
                    reading = await source.read(context, "INBOX", cursor, since)
                    times[size].append(time.perf_counter() - start)
                    assert not reading.items and not reading.incomplete

    fetches = sum(b" FETCH " in call.args[1] for call in sent.call_args_list)
    small, large = medians = [statistics.median(times[size]) for size in SIZES]
    for size, median in zip(SIZES, medians, strict=True):
        print(f"{size:>6,} old messages: {median * 1000:.1f} ms (median of {POLLS} polls, login included)")
    print(f"ratio {large / small:.2f}, FETCH commands {fetches}")
    return int(fetches > 0 or large > 2 * small)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
