import json
import random

import pytest
from services import WAIT, make_items

import belated
from belated.live import requests


def untidy_requests(seed):
    """Mostly new items; but also repeats, bad ones, old ones, stray times, events before and after, and new words."""
    draw = random.Random(seed)
    items, _ = make_items(1_500, seed)
    for row, item in enumerate(items):
        near = items[min(max(row + draw.randint(-40, 3), 0), len(items) - 1)]
        odd = [
            (requests.ITEMS, near),
            (requests.ITEMS, item | {"id": f"bad {row}", "features": {"amount": "much"}}),
            (requests.ITEMS, near | {"id": f"old {row}"}),
            (requests.ITEMS, item | {"id": f"stray {row}", "time": item["time"] + 4e7}),
            (requests.ITEMS, [item | {"id": f"listed {row}"}]),
            (requests.EVENTS, {"id": near["id"], "time": item["time"] + 9_000}),
            (requests.RETRACTION, {"id": near["id"]}),
        ]
        chosen = draw.choices(odd, [3, 3, 3, 0.3, 1, 20, 2]) if row > 3 and draw.random() < 0.15 else []
        for action, document in [(requests.ITEMS, item), *chosen]:
            yield requests.parse(action, json.dumps(document).encode(), 0)


@pytest.mark.parametrize("model", [belated.Hindsight(budget=0.1), belated.ODaSC()], ids=["hindsight", "odasc"])
@pytest.mark.parametrize("memory", [None, 20])
def test_requests_that_come_together_get_what_each_would_get_alone(model, memory):
    asked = list(untidy_requests(memory or 0))
    alone, together = (belated.Monitor(model, WAIT if memory is None else "1h", memory=memory) for _ in range(2))
    expected = []
    for request in asked:
        try:
            expected.append(requests.perform(alone, request))
        except belated.InputError as error:
            expected.append(error)
    assert list(map(str, requests.perform_all(together, asked))) == list(map(str, expected))
    assert together.counts() == alone.counts()
    assert together.items()["score"].tolist() == alone.items()["score"].tolist()
