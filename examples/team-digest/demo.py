"""Runs morning.md against allswell's test servers: `python examples/team-digest/demo.py`. It needs no key.

Slack, GitHub and the model are stand-ins on loopback, and the model's choice is scripted. All else is real.
"""

import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from allswell import Agent
from allswell.testing import Call, FakeClock, GitHubServer, ModelServer, Seen, SlackServer

# The scripted model writes each sentence about the items that hold its word, and skips the rest.
SENTENCES = {
    "signing": "Lee needs your review of the signing key rotation; the old keys expire on Friday.",
    "checkout": "Checkout failed for 4% of EU cards overnight; Sam rolled the deploy back and opened an issue.",
    "freeze": "Priya asks you whether the release freeze can start on Wednesday.",
}


def choose(seen: Seen) -> Call:
    lines = [
        {"text": text, "ids": [item["id"] for item in seen.items if word in (item["title"] + item["text"]).lower()]}
        for word, text in SENTENCES.items()
    ]
    chosen = {name for line in lines for name in line["ids"]}
    return Call("report", {"lines": lines, "skipped": [item["id"] for item in seen.items if item["id"] not in chosen]})


def live_through_a_night(slack: SlackServer, github: GitHubServer) -> None:
    slack.add_user("Dana", "U042")
    lee, priya, sam = map(slack.add_user, ("Lee", "Priya", "Sam"))
    for channel in ("#eng", "#incidents", "#dana-digest"):
        slack.add_channel(channel)
    slack.add_message("#eng", "<@U042> can the release freeze start on Wednesday?", user=priya)
    slack.add_message("#eng", "There is cake in the kitchen.", user=lee)
    incident = slack.add_message("#incidents", "Checkout returns 500 for about 4% of EU cards.", user=sam)
    slack.add_message("#incidents", "Rolled back; checkout is healthy again.", user=sam, thread=incident)

    keys = github.pull("acme/api", "Rotate the signing keys", "The old ones expire on Friday.", reviewers=["dana"])
    github.check("acme/api", keys, "failure")
    github.issue("acme/api", "Checkout fails for EU cards", "Rolled back for now.", by="sam")
    github.pull("acme/api", "Fix a typo in the docs", by="priya")
    github.pull("acme/api", "Bump pytest to 9.1", by="dependabot[bot]")


def main() -> None:
    clock = FakeClock(datetime(2027, 1, 5, 2, 0, tzinfo=UTC))
    with (
        SlackServer(clock) as slack,
        GitHubServer(clock) as github,
        ModelServer(choose) as model,
        tempfile.TemporaryDirectory() as home,
    ):
        live_through_a_night(slack, github)
        clock.advance(hours=4, minutes=30)

        # The file is used as it is, but for a `base_url` beside each Slack and GitHub token.
        text = Path(__file__).with_name("morning.md").read_text()
        text = text.replace("    type: slack\n", f"    type: slack\n    base_url: {slack.base_url}\n")
        text = text.replace("    type: github\n", f"    type: github\n    base_url: {github.base_url}\n")
        text = text.replace("{type: slack,", f'{{type: slack, base_url: "{slack.base_url}",')
        file = Path(home, "morning.md")
        file.write_text(text)
        os.environ.update(
            SLACK_READ_TOKEN=slack.token,
            SLACK_POST_TOKEN=slack.token,
            GITHUB_TOKEN="ghp-demo-token",
            ANTHROPIC_API_KEY=model.api_key,
            ANTHROPIC_BASE_URL=model.url,
        )

        agent = Agent.from_file(file, clock=clock, database=f"sqlite:///{home}/state.db")
        first, second = agent.run_sync(), agent.run_sync()
        agent.close()
        print(first.text, end="\n\n")
        for name, run in (("First", first), ("Second", second)):
            print(f"{name} run: {run.outcome}, model calls: {run.model_calls}")
        print(f"Posts in Slack: {len(slack.posts)}, copies in editions/: {len(list(Path(home).glob('editions/*')))}")


if __name__ == "__main__":
    main()
