"""The actions that a POST request can name."""

from collections.abc import Callable

from gainsafe.web import beginning, editing, exploring, finishing, telling, uploads, watching
from gainsafe.web.bench import Bench
from gainsafe.web.fields import Fields, Reply

READING = (uploads.check_size, exploring.redraw, exploring.searched)  # they wait for no other request
_ALL: tuple[Callable[[Bench, Fields], Reply], ...] = (
    *READING,
    *(beginning.take_first_log, beginning.try_oven, beginning.open_study, beginning.start),
    *(beginning.keep_draft, beginning.drop_draft, beginning.add_loop, beginning.remove_loop),
    *(editing.edit_spec, editing.keep_trials),
    *(telling.ask, telling.tell, telling.discard, telling.add, telling.simulate),
    *(watching.watch, watching.unwatch, watching.take_watched),
    *(finishing.export, finishing.save_report),
)
ACTIONS = {action.__name__: action for action in _ALL}
