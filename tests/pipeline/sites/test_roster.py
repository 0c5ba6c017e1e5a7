from unittest.mock import Mock

from lifecourse.sites.messages import Declined, pack
from lifecourse.sites.roster import Roster
from lifecourse.sites.settings import Terms


def test_the_cause_is_heard_from_a_site_that_declines_and_leaves_between_two_looks():
    hub, said = Mock(), []
    roster = Roster(hub, Terms(), 60, said.append)
    hub.connections.return_value, hub.collect.return_value = {"west": "connected"}, None
    roster.look()
    hub.connections.return_value, hub.collect.return_value = {}, pack(Declined(cause="version", own="0.0.9"))
    roster.look()
    assert len(said) == 1 and said[0].startswith("Refused west: it runs Lifecourse 0.0.9")
