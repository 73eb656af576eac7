import pytest

from copywatch.page.admission import GROUPS_SETTING, USERS_SETTING, NotAdmitted, admit
from tests.page.hosts import ON_CALL, TEAM, signed_in


@pytest.fixture
def knock(monkeypatch):
    def knocked(users, groups, headers):
        for name, value in {
            "WEBSITE_AUTH_ENABLED": "True",
            USERS_SETTING: users,
            GROUPS_SETTING: groups,
        }.items():
            monkeypatch.setenv(name, value)
        return admit({name.lower(): value for name, value in headers.items()})

    return knocked


@pytest.mark.parametrize(
    ("users", "groups"),
    [(ON_CALL.upper(), ""), ("a@example.com, On-Call@example.com", ""), ("", f"x,{TEAM}")],
)
def test_a_named_user_or_a_member_of_a_named_group_is_admitted(knock, users, groups):
    assert knock(users, groups, signed_in(groups=TEAM)) == "on-call@example.com"


@pytest.mark.parametrize(
    ("users", "groups", "claims", "advice"),
    [
        ("", " , ", {"groups": TEAM}, "admits nobody yet"),
        ("*", "", {}, f"add {ON_CALL} to allowedUsers"),
        ("a@example.com", "", {"name": "a@example.com", "email": "a@example.com"}, "not admitted"),
        (TEAM, ON_CALL, {"groups": TEAM}, "not admitted"),
        ("", TEAM, {"roles": TEAM}, "adds the groups claim"),
        ("", TEAM, {"hasgroups": "true"}, "more groups than a token holds"),
    ],
)
def test_anyone_else_is_told_what_to_set(knock, users, groups, claims, advice):
    with pytest.raises(NotAdmitted, match=advice) as refusal:
        knock(users, groups, signed_in(**claims))
    assert refusal.value.status == 403


@pytest.mark.parametrize("principal", ["x", "é", "W10=", "bm90IGpzb24="])
def test_a_principal_that_cannot_be_read_has_not_signed_in(knock, principal):
    with pytest.raises(NotAdmitted, match="Sign in first"):
        knock(ON_CALL, "", signed_in() | {"X-MS-CLIENT-PRINCIPAL": principal})
