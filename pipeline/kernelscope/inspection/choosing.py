"""The cases that some overrides name, one by one, for the commands that compare nothing."""

from kernelscope.planning import Plan
from kernelscope.planning.overrides import Overrides
from kernelscope.records import BASELINE
from kernelscope.tasks import Task


def single_cases(plan: Plan) -> list[Task]:
    """A task for each case, whatever its timing mode. `framework=` can leave the baseline out here."""
    asked = Overrides.parse(plan.overrides).chosen("framework", plan.settings.framework)
    tasks: dict[object, Task] = {}
    for task in plan.tasks:
        for entrant in task.entrants:
            case = entrant.case
            if case.framework != BASELINE or not asked or BASELINE in asked:
                tasks.setdefault((case.name, repr(case.params), case.gpu), task.only(entrant))
    return list(tasks.values())
