"""All that a request can have done, by name."""

from collections.abc import Callable

from gainsafe.logs.reading import check_upload
from gainsafe.web import beginning, exploring, finishing, telling, watching
from gainsafe.web.bench import Bench, plain_name
from gainsafe.web.fields import Fields
from gainsafe.web.telling import Reply


def check_size(_: Bench, fields: Fields) -> Reply:
    """Asked before an upload, since a browser that is cut off while sending shows no reason."""
    check_upload(plain_name(fields["name"]), fields.whole("size"))
    return None


_ALL: tuple[Callable[[Bench, Fields], Reply], ...] = (
    check_size,
    *(
        beginning.take_first_log,
        beginning.try_oven,
        beginning.open_study,
        beginning.start,
        beginning.edit_spec,
    ),
    *(beginning.keep_draft, beginning.drop_draft, beginning.add_loop, beginning.remove_loop),
    *(telling.ask, telling.tell, telling.discard, telling.add, telling.simulate),
    *(watching.watch, watching.unwatch, exploring.redraw, exploring.searched),
    *(finishing.export, finishing.save_report),
)
READING = (check_size, exploring.redraw, exploring.searched)  # they wait for no other request
ACTIONS = {action.__name__: action for action in _ALL}
