from tests.support.site import SiteReader


def test_a_loss_where_writes_can_show_late_is_looked_at_again_at_the_next_tick(site, monkeypatch):
    opened = SiteReader.open

    def lagging(reader, ref, where):
        table = opened(reader, ref, where)
        table.catch_up = lambda workspaces: False
        return table

    monkeypatch.setattr(SiteReader, "open", lagging)
    site.lossy.add("t0")
    site.run()
    assert not site.service.context().open_incidents()
    site.run()
    assert len(site.service.context().open_incidents()) == 1
