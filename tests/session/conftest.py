import json
from pathlib import Path

import pytest

from loadfuse.live.session import Session


class Replay:
    """Says messages to a session, as the listener would, and keeps the replies."""

    def __init__(self, properties):
        self.session = Session()
        self.replies = []
        self._properties = {f"loadfuse.{name}": text for name, text in properties.items()}

    def say(self, messages):
        for message, records in messages:
            if message["kind"] == "start":
                message = message | {"properties": self._properties}
            self.replies.append(json.loads(self.session.exchange(json.dumps(message), records)))
        return self

    @property
    def code(self):
        return self.replies[-1]["exit"]

    @property
    def output(self):
        return "\n".join(line for reply in self.replies for line in reply.get("print", ()))

    @property
    def stops(self):
        """The places of the replies that ask for a stop."""
        return [place for place, reply in enumerate(self.replies) if "stop" in reply]

    @property
    def result(self):
        return json.loads(Path("result.json").read_text())


@pytest.fixture
def replay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda messages, **properties: Replay({"json": "result.json", **properties}).say(messages)
