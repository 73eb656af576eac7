from copywatch.alerts.digest import digests
from copywatch.alerts.digest_messages import digest_json
from copywatch.page.rendering import render_page
from copywatch.page.view import build_page
from tests.support.fabric_server import WORKSPACE, fabric_error


def test_the_digest_and_the_page_name_the_copy_jobs_that_the_config_lacks(fabric, poll):
    poll.jobs = [{"name": "crm"}, {"name": "erp", "item_id": fabric.add_item("renamed").upper()}]
    for name, kind in (("CRM", "CopyJob"), ("billing", "CopyJob"), ("erp", "CopyJob"), ("x", "DataPipeline")):
        fabric.add_item(name, kind)
    poll(fabric.source)
    fabric.routes[f"workspaces/{WORKSPACE}/items"] = fabric_error(403, "Forbidden")
    poll(fabric.source)

    poll.alerts = [{"type": "webhook", "url": "http://127.0.0.1/hook"}]
    with poll.watchdog([fabric.source]) as context:
        [digest] = digests(context, poll.now.date()).values()
        assert build_page(context).unwatched == ["billing", "erp"]
    listed = digest_json(digest)["digest"]["not_watched"]["first"]
    assert [line["about"] for line in listed] == ["billing", "erp"]

    poll.jobs.append({"name": "Billing"})
    with poll.watchdog([fabric.source]) as context:
        assert build_page(context).unwatched == ["erp"]
        assert "<p>erp</p>" in render_page(context)
