"""Git over HTTP. Its lists of branches are text, and its packs cannot be read."""

from browsesafe_guard.errors import Unreadable
from browsesafe_guard.mitm.responses.exchange import Exchange
from browsesafe_guard.mitm.responses.steps import Steps

_OFFER = "application/x-git-upload-pack-advertisement"
_RESULT = "application/x-git-upload-pack-result"
_LONGEST_LIST = 1 << 20
_WHY = "git sends packs, which are binary data (allow_binary: always lets them through)"


def is_allowed_pack(exchange: Exchange) -> Steps[bool]:
    """Raises Unreadable for a pack that is not, and for the offer of one.

    Git prints the refusal of its first request, and only the status of a later one.
    """
    if exchange.label not in (_OFFER, _RESULT):
        return False
    pack = exchange.session.response(exchange.url, _RESULT)
    if exchange.label == _OFFER:
        if pack.refuses_unread() and not pack.allows_binary("code"):
            raise Unreadable(_WHY)
        return False
    yield from exchange.hold(_LONGEST_LIST, until=b"PACK")
    if len(exchange.held) < _LONGEST_LIST and b"PACK" not in exchange.held:
        return False
    if not pack.allows_binary("code"):
        raise Unreadable(_WHY)
    return True
