"""belated's own stream models, by the names that users give them."""

from typing import Any

from belated.learners.bagging.model import OB, OOB, ODaSC
from belated.learners.hindsight.model import Hindsight

CLASSES: dict[str, Any] = {kind.__name__.lower(): kind for kind in (Hindsight, ODaSC, OOB, OB)}
