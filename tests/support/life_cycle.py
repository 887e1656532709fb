"""An installation's whole life, by whichever tool: install, dataset, switchover, upgrade and uninstall."""

from tests.datasets.operator.stage import published, read, whole
from tests.support.site import NEW, OLD, subdomain
from tests.support.waiting import until


def live_through(site, deploy, **settings):
    """`deploy` takes values, and returns once it has handed them to the cluster."""
    datasets = {"pricing": published(site, "pricing", 1)}
    deploy(site.values_for(subdomain(image=OLD, datasets=datasets, **settings)))
    site.wait()
    assert read(site, site.client()) == whole("1")
    active, standby = site.pair()
    with site.losing_nothing():
        site.underway("switchover", "s1")
        assert site.record()["active"]["engine"] == standby
        deploy(site.values_for(subdomain(image=NEW, datasets=datasets, **settings)))
        site.wait()
    assert site.pair() == (active, standby)
    assert {each["image"] for each in site.status()["engines"]} == {site.driver.IMAGES[NEW]}
    assert site.ask("status")["causes"] == []


def nothing_but_the_data_is_left(site):
    kinds = "underway,statefulsets,deployments,services,jobs"
    until(lambda: not site.names(kinds), "all but the data to go")
    assert site.names("pvc") == ["s1-e1", "s1-e2"]
    assert "record" in site.get("secret", "s1-credentials")["data"]
