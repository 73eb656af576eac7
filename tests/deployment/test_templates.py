import json
import os
import re

import pytest

from copywatch.page.admission import GROUPS_SETTING, USERS_SETTING
from tests.deployment.templates import INFRA, bicep, children, compiled, delivery, module, only, resources

pytestmark = pytest.mark.slow


def test_every_module_is_part_of_a_build_that_has_no_warning():
    assert len(resources("Resources/deployments")) == len(list(INFRA.glob("modules/*.bicep")))
    assert compiled("subscription")["resources"]


def test_no_service_accepts_a_key():
    assert only("Storage/storageAccounts")["properties"]["allowSharedKeyAccess"] is False
    assert only("EventGrid/topics")["properties"]["disableLocalAuth"] is True
    assert only("Insights/components")["properties"]["DisableLocalAuth"] is True
    assert "listKeys" not in json.dumps(compiled())


def test_each_role_is_given_on_one_resource():
    roles = module("roles")["template"]["variables"]["roles"]
    given = set()
    for assignment in resources("Authorization/roleAssignments"):
        scope = re.search(r"Microsoft\.(\w+)/", assignment["scope"])[1]
        holder = re.search(r"'(\w+)'", assignment["properties"]["principalId"])[1]
        named = re.findall(r"\w+", assignment["properties"]["roleDefinitionId"])
        given |= {(holder, role, scope) for role in named if role in [*roles, "logAnalyticsReader"]}
    assert given == {
        ("appPrincipalId", "storageBlobDataOwner", "Storage"),
        ("appPrincipalId", "storageQueueDataContributor", "Storage"),
        ("appPrincipalId", "storageTableDataContributor", "Storage"),
        ("appPrincipalId", "keyVaultSecretsUser", "KeyVault"),
        ("appPrincipalId", "monitoringMetricsPublisher", "Insights"),
        ("appPrincipalId", "eventGridDataSender", "EventGrid"),
        ("principalId", "logAnalyticsReader", "OperationalInsights"),
        ("topicPrincipalId", "storageBlobDataContributor", "Storage"),
    }


def test_secrets_are_secure_wherever_they_are_passed():
    for template, name in [
        (compiled(), "secrets"),
        (module("vault")["template"], "secrets"),
        (module("settings")["template"], "current"),
    ]:
        assert template["parameters"][name]["type"].lower() == "secureobject"


def test_a_redeployment_keeps_earlier_secrets_and_drops_a_status_link_that_is_turned_off(tmp_path):
    modules = os.path.relpath(INFRA / "modules", tmp_path)
    (tmp_path / "probe.bicep").write_text("param settings object\noutput seen object = settings\n")
    (tmp_path / "probe.bicepparam").write_text(f"""
        using 'probe.bicep'
        import {{ merged }} from '{modules}/settings.bicep'
        import {{ storedName }} from '{modules}/vault.bicep'
        param settings = merged(
          {{ CRM_DSN: 'kept', ERP_DSN: 'old', AZURE_CLIENT_ID: 'old', COPYWATCH_STATUS_URL: 'old' }},
          {{ ERP_DSN: storedName('ERP_EU.DSN'), AZURE_CLIENT_ID: 'a secret of that name' }},
          {{ AZURE_CLIENT_ID: 'new', COPYWATCH_STATUS_URL: '' }}
        )
    """)
    evaluated = json.loads(bicep("build-params", tmp_path / "probe.bicepparam")["parametersJson"])
    assert evaluated["parameters"]["settings"]["value"] == {
        "CRM_DSN": "kept",
        "ERP_DSN": "ERP-EU-DSN",
        "AZURE_CLIENT_ID": "new",
    }


def test_the_stored_settings_are_read_beside_the_site_and_never_replaced_by_it():
    site = only("Web/sites", module("app")["template"])
    assert "appSettings" not in site["properties"]["siteConfig"]
    [merge] = resources("Resources/deployments", module("app")["template"])
    assert "/config/appsettings" in merge["properties"]["parameters"]["current"]["value"]


def test_references_are_resolved_as_the_apps_own_identity():
    assert only("Web/sites")["properties"]["keyVaultReferenceIdentity"] == "[parameters('identityId')]"


def test_sign_in_turns_away_neither_event_grid_nor_a_function_key():
    [settings] = [each for each in resources("Web/sites/config") if "authsettingsV2" in each["name"]]
    assert settings["properties"]["globalValidation"] == {
        "requireAuthentication": False,
        "unauthenticatedClientAction": "AllowAnonymous",
    }


def test_the_page_admits_only_those_whom_the_deployment_names():
    settings = module("app")["parameters"]["settings"]["value"]
    for setting, parameter in ((USERS_SETTING, "allowedUsers"), (GROUPS_SETTING, "allowedGroups")):
        assert settings[setting] == f"[parameters('{parameter}')]"
        assert compiled()["parameters"][parameter]["defaultValue"] == ""


def test_the_subscription_finds_what_main_created():
    assert compiled("subscription")["variables"]["name"] == compiled()["variables"]["name"]
    assert module("topic")["parameters"]["name"]["value"] == "[variables('name')]"
    assert module("app")["parameters"]["name"]["value"] == "[variables('name')]"
    assert delivery()["eventDeliverySchema"] == only("EventGrid/topics")["properties"]["inputSchema"]


def test_dead_letters_are_written_as_the_topic_to_a_container_that_exists():
    dead_letters = delivery()["deadLetterWithResourceIdentity"]
    place = dead_letters["deadLetterDestination"]["properties"]
    assert dead_letters["identity"] == only("EventGrid/topics")["identity"]
    assert place["blobContainerName"] in children("blobServices/containers")
    assert module("storage")["parameters"]["name"]["value"].strip("[]") in place["resourceId"]


def test_azd_can_give_every_parameter_and_only_the_alarms_address_is_required():
    declared = compiled()["parameters"]
    mapped = json.loads((INFRA / "main.parameters.json").read_bytes())["parameters"]
    assert set(mapped) == set(declared) - {"location"}
    assert [name for name in declared if "defaultValue" not in declared[name]] == ["alarmEmail"]
