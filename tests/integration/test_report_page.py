# SPDX-License-Identifier: GPL-3.0-or-later
"""report.html as its readers use it, in one real browser. Each report is built once."""

import base64
import csv
import functools
import json
import re
import shutil

import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.support import reports
from tests.support.browser import DESKTOP, PHONE, Browser
from tests.support.fleets import Run, only, run_with_everything
from tests.support.playbooks import ROOT

ODD_NAME = '=1+1;</script><img src=x onerror=document.title=1>"&q=#'
RUNS = {
    "mixed": reports.mixed_fleet,
    "audit": lambda: reports.mixed_fleet(150, 0, "audit"),
    "earlier": reports.earlier_experiment,
    "three": reports.experiment,
    "before": lambda: reports.measurement("before", 1, updated=0),
    "after": lambda: reports.measurement("after", 2, updated=4),
    "kinds": lambda: reports.measurement("kinds", 2, updated=4),
    "methods": reports.other_methods,
    "crossover": lambda: Run().crossover(groups=["web"]),
    "uneven": lambda: Run().crossover(groups=["web"], extra_traffic=0.2),
    "odd": lambda: run_with_everything(ODD_NAME),
}
BASELINES = {"three": "earlier", "after": "before", "odd": "odd"}
both_widths = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def saved(name):
        if name == "enforced":
            return shutil.copytree(ROOT / "tests/fixtures/format-1/enforcement", tmp_path_factory.mktemp(name) / "run")
        return RUNS[name]().save(tmp_path_factory.mktemp(name))

    @functools.cache
    def folder(name):
        publish([saved(name)], saved(name), saved(BASELINES[name]) if name in BASELINES else None)
        return saved(name)

    return folder


@pytest.fixture
def show(browser, built):
    def load(name, fragment="", **emulated):
        browser.emulate(**emulated)
        browser.load((built(name) / "report.html").as_uri() + fragment)
        return browser

    yield load
    assert browser.get_log("browser") == []


def search(page, text):
    page.find("#search").send_keys(Keys.CONTROL, "a", Keys.NULL, text)


def press(page, *keys):
    ActionChains(page).send_keys(*keys).perform()


def found(page):
    return int(page.text("#host-count").split()[0].replace(",", ""))


def rows(page):
    return page.texts("tr.host th")


def is_on_screen(page, selector):
    script = "const box = arguments[0].getBoundingClientRect(); return box.top >= 0 && box.bottom <= innerHeight"
    return page.execute_script(script, page.find(selector))


def downloaded(page, folder):
    page.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    page.find("#download").send_keys(Keys.ENTER)
    WebDriverWait(page, 30, 0.05).until(lambda __: (folder / "selected-hosts.csv").exists())
    return (folder / "selected-hosts.csv").read_text()


@both_widths
def test_the_first_screen_of_a_fleet_says_who_is_exposed_and_nothing_is_fetched(show, size):
    page = show("mixed", size=size)
    assert "448 exposed" in page.text("#top") and "web1" in page.text(".alarms")
    assert page.text("[data-section=cve] .lead") == "400 of 3,000 hosts" and is_on_screen(page, "[data-section=cve]")
    assert "400 Gather Data Sampling gds, downfall, CVE-2022-40982" in page.texts("[data-section=exposure] li")
    assert page.texts("[data-section=todo] li") == [
        "40 hosts: remove spec_store_bypass_disable=off",
        "400 hosts: update the microcode package or the firmware",
        "5 hosts: enforcement would refuse",
        "1 host: held since a rollback",
        "12 hosts: failed or unreachable",
    ]
    assert [text.split()[0] for text in page.texts(".costs td:first-child")] == ["web", "db"]
    assert size == PHONE or is_on_screen(page, ".costs")
    assert page.execute_script("return performance.getEntriesByType('resource')") == []


@both_widths
def test_the_first_screen_of_an_experiment_is_its_cost_with_its_group_and_hosts(show, size):
    page = show("earlier", size=size)
    assert (
        page.text(".card h2").startswith("web Xeon Gold 6338")
        and page.text(".members") == "Measured: web0, web1 and web2"
    )
    assert re.fullmatch(r"\d\.\d% cost of current against unmitigated redis: [\d,]+ to [\d,]+ ops/s", page.text(".key"))
    assert all(phrase in page.text(".finding") for phrase in ("95% interval", "hosts' worth", "gives up: Gather"))
    assert is_on_screen(page, ".key" if size == PHONE else "#answer")


def test_a_search_means_exactly_what_it_says(show):
    page = show("mixed", "#hosts")
    expected = {
        "Downfall": 400,
        "cve-2022-40982": 400,
        "CVE-2024-45332": 400,
        "exposed": 448,
        "rack1": 140,
        "fixable": 40,
        "not fixable": 400,
        "SEC-0042": 40,
        "needs kexec": 5,
        "rack19 gds": 120,
        "web1": 1,
        "web1, db7": 2,
        "web17*": 111,
        "ache4": 2,
        "held": 1,
        "zenbleed": 0,
    }
    script = """const box = document.getElementById('search');
        return arguments[0].map(text => {
            box.value = text;
            box.dispatchEvent(new Event('input'));
            return parseInt(document.getElementById('host-count').textContent);
        })"""
    assert dict(zip(expected, page.execute_script(script, list(expected)), strict=True)) == expected
    assert "For 12 hosts the answer is unknown, which is not safe" in page.text("#cautions")


@pytest.mark.parametrize("flaw", ["gather_data_sampling", "Downfall", "cve-2022-40982"])
def test_an_address_written_by_hand_may_name_a_flaw_as_the_search_does(show, flaw):
    assert show("mixed", f"#hosts?group=rack19&flaw={flaw}").text("#host-count").startswith("120 of")


@pytest.mark.parametrize("query", ["q=zenbleed+{host}", "q=zenbleed&host={host}"])
def test_the_unknown_hosts_of_a_filter_lead_to_just_those(show, query):
    page = show("mixed", "#hosts?q=zenbleed")
    page.find("#cautions a").click()
    assert page.text("#host-count").startswith("12 of")
    host = rows(page)[0]
    page = show("mixed", f"#hosts?{query.format(host=host)}")
    assert page.text("#cautions a") == "Show the 1 unknown"
    page.find("#cautions a").click()
    assert rows(page) == [host]


@pytest.mark.parametrize(
    ("query", "caution"),
    [
        ("q=CVE-2099-1", "does not mean safe"),
        ("q=CVE-2022-0001", "several CVEs"),
        ("q=downf", "mean downfall?"),
        ("group=gone", "not in this report"),
    ],
)
def test_finding_no_host_does_not_pass_for_safe(show, query, caution):
    page = show("audit", f"#hosts?{query}")
    assert not rows(page) and caution in page.text("#cautions")


@both_widths
def test_menus_filter_exactly_and_together(show, size):
    page = show("mixed", "#hosts", size=size)
    if size == PHONE:
        page.find("#menu-fold summary").click()
    for menu, value, hosts in [
        ("cve", "CVE-2022-40982:safe", 2588),
        ("status", "audited", 2568),
        ("finding", "spec_store_bypass_disable=off: fixable by store_bypass", 40),
        ("group", "rack22", 40),
    ]:
        page.find(f"[name={menu}] [value='{value}']").click()
        assert found(page) == hosts
    page.find("[aria-label^='Remove Finding']").click()
    assert found(page) == 48 and page.find("[name=finding]").get_property("value") == ""
    page.find("#count-by [value=policy]").click()
    assert page.texts("#breakdown a") == ["40 fixable", "8 excepted"]
    page.find("#breakdown li:last-child a").click()
    assert rows(page) == [f"lab{number}" for number in range(1, 9)]
    page.find("[name=cohort] :nth-child(2)").click()
    assert found(page) == 0 and page.text("#filters li:last-child").startswith("Cohort: web: Xeon Gold 6338")


@pytest.mark.parametrize("name", ["audit", "odd"])
def test_every_count_leads_to_as_many_hosts_and_every_other_link_to_its_place(show, name):
    page = show(name)
    script = """const all = [...document.querySelectorAll('[data-hosts]')];
        const links = new Map(all.map(a => [a.href + a.dataset.hosts, a]));
        document.body.hidden = true;  // Laying the page out for each would take seconds.
        return [...links.values()].map(link => {
            link.click();
            return [link.textContent, +link.dataset.hosts, parseInt(document.getElementById('host-count').textContent)];
        })"""
    followed = page.execute_script(script)
    assert len(followed) > 40 and [one for one in followed if one[1] != one[2]] == []
    numbers = [(re.match(r"(?:Show the )?(\d+)\b", text), hosts) for text, __, hosts in followed]
    assert all(int(number[1]) == hosts for number, hosts in numbers if number)
    script = "return [...document.links].filter(a => !document.getElementById(a.hash.slice(1).split('?')[0])).length"
    assert page.execute_script(script) == 0


def test_no_list_of_hosts_is_cut_short_without_a_way_to_the_rest(show):
    script = """return [...document.querySelectorAll('main :is(li, p, td)')]
        .filter(one => /\\d and [\\d,]+ more|…/.test(one.textContent))
        .map(one => [one.textContent, Boolean(one.querySelector('[data-hosts]'))])"""
    page = show("audit")
    cut_short = page.execute_script(script)
    assert cut_short and [text for text, is_linked in cut_short if not is_linked] == []
    assert not page.find("#exposure .rest").is_displayed()
    page.find("#exposure .unfold").send_keys(Keys.SPACE)
    assert page.find("#exposure .rest").is_displayed()


def test_a_whole_list_can_be_seen_copied_and_downloaded(show, built, tmp_path):
    page = show("mixed")
    page.find("[data-section=cve] .lead a").click()
    exposed = [f"batch{number}" for number in range(1, 401)]
    assert set(exposed) == set(json.loads((built("mixed") / "report.json").read_text())["cve"]["exposed"])
    assert rows(page) == exposed[:25] and is_on_screen(page, "tr.host")

    page.find("#copy").click()
    WebDriverWait(page, 30, 0.05).until(lambda __: "Copied 400 hosts" in page.text("#copied"))
    table = list(csv.DictReader(downloaded(page, tmp_path).splitlines()))
    assert [row["host"] for row in table] == exposed
    assert (table[0]["to_do"], table[0]["microcode"]) == ("update the microcode package or the firmware", "0x5003302")
    page.find("#names summary").click()
    WebDriverWait(page, 30, 0.05).until(lambda __: page.text("#names pre").split() == exposed)

    page.load(page.current_url.partition("#")[0] + "#hosts")
    page.find("#search").send_keys(Keys.CONTROL, "v")
    assert page.find("#search").get_property("value").split() == exposed and found(page) == 400


@both_widths
def test_the_address_keeps_the_search_through_a_reload_and_back(show, size):
    def state():
        return page.find("#search").get_property("value"), page.find("[name=policy]").get_property("value"), found(page)

    page = show("audit", "#hosts", size=size)
    everyone = state()
    search(page, "exposed")
    page.find("[data-key=name] button").click()
    page.refresh()
    assert state() == ("exposed", "", 23) and rows(page)[0] == "lab1"
    page.find("#policy .tile.fixable a").send_keys(Keys.ENTER)
    assert state() == ("", "fixable", 2) and is_on_screen(page, "#host-count")
    page.find("nav [href='#policy']").click()
    assert state() == ("", "fixable", 2) and is_on_screen(page, "#policy h2")
    for expected in [("", "fixable", 2), ("exposed", "", 23), ("exposed", "", 23), everyone]:
        page.back()
        assert state() == expected
    page.forward()
    assert state() == ("exposed", "", 23)


@both_widths
def test_a_host_has_a_link_that_opens_all_that_is_known_of_it(show, size):
    page = show("audit", "#hosts?group=cache", size=size)
    page.find("tr.host button").click()
    page.load(page.find(".own-link a").get_property("href"))
    assert (
        page.current_url.endswith("#hosts?host=cache1") and rows(page) == ["cache1"] and is_on_screen(page, "tr.host")
    )
    for phrase in ("Speculative Store Bypass", "SEC-0042", "remove spec_store_bypass_disable=off", "ticket CHG-9"):
        assert phrase in page.text(".detail")


def test_the_work_can_be_done_by_keyboard_alone(show):
    def tab_to(text):
        for __ in range(30):
            press(page, Keys.TAB)
            if page.switch_to.active_element.text.startswith(text):
                return page.switch_to.active_element
        pytest.fail(f"Tab does not reach {text}.")

    page = show("audit")
    assert tab_to("23 exposed").value_of_css_property("outline-style") == "solid"
    press(page, Keys.ENTER)
    assert found(page) == 23
    heading = tab_to("Host")
    press(page, Keys.ENTER)
    assert rows(page)[0] == "lab1" and page.switch_to.active_element == heading
    opener = tab_to("lab1")
    press(page, Keys.SPACE)
    assert "CHG-7" in page.text(".detail") and opener.get_attribute("aria-expanded") == "true"
    page.find("[name=group]").send_keys(Keys.DOWN)
    assert found(page) == 20
    page.find("#filters button").send_keys(Keys.ENTER)
    assert page.texts("#filters li") == ["Group: batch✕"] and page.switch_to.active_element == page.find("#host-count")


def test_no_click_redraws_the_rows(show):
    def rows_changed_by(selector):
        script = """const observer = new MutationObserver(() => {});
            observer.observe(document.querySelector('#host-table tbody'), {childList: true});
            document.querySelector(arguments[0]).click();
            const records = observer.takeRecords();
            return ['addedNodes', 'removedNodes'].map(key => records.reduce((sum, one) => sum + one[key].length, 0))"""
        return page.execute_script(script, selector)

    page = show("mixed")
    assert page.execute_script("return document.querySelectorAll('*').length") < 5000
    assert rows_changed_by("[data-key=status] button") == [25, 25]
    assert rows_changed_by("#more") == [100, 0]
    assert rows_changed_by("tr.host button") == [1, 0] and rows_changed_by("tr.host button") == [0, 1]
    assert rows_changed_by("nav [href='#policy']") == [0, 0]


def test_the_host_table_shows_and_sorts_by_what_the_cards_lead_with(show, built):
    page = show("mixed", "#hosts?sort=-change")
    report = json.loads((built("mixed") / "report.json").read_text())
    own = [row for row in report["comparisons"] if (row["scope"], row["workload"]) == ("host", "redis")]
    own.sort(key=lambda row: -row["change_percent"])
    assert (
        rows(page)[:20] == [row["name"] for row in own]
        and page.texts(".costs td[data-label=Workload]")[0][:5] == "redis"
    )
    figures = (
        f"{own[0]['change_percent']:+.1f}% redis: {own[0]['reference_value']:,.4g} to {own[0]['profile_value']:,.0f}"
    )
    assert page.texts("td.of-change")[0].startswith(figures)
    page.find("tr.host button").click()
    titles = page.execute_script(
        "return [...document.querySelectorAll('figure:first-child title')].map(e => e.textContent)"
    )
    boots = report["hosts"][own[0]["name"]]["boots"]
    assert [title.partition(":")[0] for title in titles] == [f"boot {one['boot']}, {one['profile']}" for one in boots]


def test_an_audit_shows_its_remedies_rules_expiries_holds_and_readiness(show):
    page = show("mixed")
    assert page.texts("#todo > .scroll tbody tr")[0].endswith("40 hosts cache1, cache10, … 6")
    assert "store_bypass SEC-0042 40 8 2,940" in page.texts("#policy tr")
    assert "expiring 2026-03-20 spec_store_bypass_disable=off CHG-7 8 hosts" in page.text("#policy")
    assert "Branch Privilege Injection bpi, CVE-2024-45332 400 12 1,848 740" in page.texts("#exposure tr")
    assert all(phrase in page.text("#readiness") for phrase in ("on RAID", "5 needs kexec", "ticket CHG-9"))
    assert [text.split()[0] for text in page.texts("#cve tbody tr")] == ["CVE-2022-40982", "CVE-2023-20593"]
    (microcode,) = [text for text in page.texts("#exposure > .scroll tr") if "0x5003302" in text]
    assert "lacks fixes same as on disk Branch Privilege Injection, Gather Data Sampling" in microcode
    assert "current" not in page.texts("#exposure .badge")


def test_an_enforcement_opens_with_what_it_changed(show):
    page = show("enforced")
    assert page.texts("[data-section=changes] li") == ["2 hosts: applied remove mitigations=off and add retbleed=stuff"]
    page.find("#top a:nth-of-type(2)").click()
    assert page.text("#filters") == "Hosts: changed✕" and rows(page) == ["a", "b"]


def test_a_baseline_has_its_name_its_date_the_size_of_the_change_and_the_side_that_moved(show, built):
    page = show("three")
    cost = only(json.loads((built("three") / "report.json").read_text())["baseline"]["cost"], workload="syscall")
    size = f"{cost['cost_before_percent']:.1f}% to {cost['cost_percent']:.1f}%"
    assert "Since run last-week of 2026-03-01 09:30 UTC" in page.text(".alarms") and is_on_screen(page, ".alarms")
    for place in (".alarms", "#since"):
        assert size in page.text(place) and "'current' became slower (-1" in page.text(place)
        assert "'unmitigated' became" not in page.text(place)


def test_two_measurements_lead_with_the_update_and_its_controls(show, built):
    page = show("after")
    update = json.loads((built("after") / "report.json").read_text())["baseline"]["updates"][0]
    change = only(update["effects"], workload="redis")["change_percent"]
    assert re.fullmatch(rf"{change:.1f}% redis, slower [\d,]+ to [\d,]+ ops/s", page.text(".key"))
    assert all(
        words in page.text("#answer") for words in ("run before of 2026-03-01", "0xd000410", "3 unchanged hosts")
    )
    assert (
        "Unchanged, so controls" in page.texts("#since h3") and "ops/s redis as found" in page.texts("td.of-change")[0]
    )


def test_a_measurement_of_several_cohorts_opens_with_a_figure_for_each(show):
    figures = show("kinds").texts("#answer [data-label=Figure]")
    assert [round(float(text.split()[0].replace(",", "")), -1) for text in figures] == pytest.approx(
        [950, 1000], abs=20
    )


def test_how_a_figure_was_measured_stands_beside_it(show):
    page = show("methods")
    for place in (".costs", "#results summary", "#host-table"):
        assert "run-time study" in page.text(place) and "by kexec" in page.text(place)


def test_a_crossover_leads_with_its_own_metric_and_shows_each_sides_traffic(show):
    page = show("crossover")
    assert re.match(r"\d\.\d% lower CPU per request under unmitigated against current", page.text(".key"))
    assert "crossover" in page.texts("#answer .badge")
    shares = [float(text[:-1]) for text in page.texts("[data-label='Share of the traffic']")]
    assert shares == pytest.approx([50] * 4, abs=0.5)
    page.find("#results td a").send_keys(Keys.ENTER)
    assert rows(page) == [f"web{number}" for number in range(0, 10, 2)]


def test_a_withheld_verdict_gives_its_reason_in_place_of_a_figure(show):
    page = show("uneven")
    assert page.text(".key").startswith("No verdict the load may explain") and "%" not in page.text(".key")
    assert "more traffic under unmitigated" in page.text(".finding") and "no verdict" in page.texts(".plot .badge")


@pytest.mark.parametrize(
    ("name", "width"), [("odd", 360), ("odd", 880), ("three", 360), ("mixed", 360), ("mixed", 1050)]
)
def test_nothing_is_clipped_and_the_page_never_scrolls_sideways(show, name, width):
    page = show(name, "#hosts?sort=-change", size=(width, 740))
    script = """document.querySelectorAll('details').forEach(details => details.open = true);
        document.querySelector('tr.host button').click();
        const edge = document.documentElement.clientWidth;
        const clipped = [...document.querySelectorAll('.of-change b, .change, .interval, .key, .counts b, .grid td')]
            .filter(one => one.getBoundingClientRect().right > edge || one.scrollWidth > one.clientWidth + 1);
        return [document.documentElement.scrollWidth - edge, clipped.map(one => one.textContent)]"""
    assert page.execute_script(script) == [0, []] and page.find("td.of-change b").is_displayed()


def test_paper_has_every_listed_host_and_the_filter_in_light_colours(show):
    def is_dark():
        return page.find("body").value_of_css_property("background-color") != "rgba(255, 255, 255, 1)"

    page = show("mixed", "#hosts?group=rack1", scheme="dark")
    assert is_dark()
    page.emulate(scheme="dark", media="print")
    script = """addEventListener('beforeprint', () => {
        window.printed = [document.body.innerText, document.querySelectorAll('details:not([open], #names)').length];
    })"""
    page.execute_script(f"{script}; window.print = () => {{}}; document.getElementById('print').click()")
    # The driver's own command for printing can time out on a busy machine.
    pdf = base64.b64decode(page.execute_cdp_cmd("Page.printToPDF", {})["data"])
    assert not is_dark() and pdf.startswith(b"%PDF")
    text, folded = page.execute_script("return printed")
    assert re.search(r"140 of 3,000 hosts\s+Group: rack1", text) and not folded and "Zenbleed" not in text
    assert set(re.findall(r"(?m)^web\d+\b", text)) == {f"web{number}" for number in range(1, 141)}
    assert len(rows(page)) == 25
    page.execute_script("dispatchEvent(new Event('beforeprint'))")
    assert all(words in page.execute_script("return printed[0]") for words in ("Zenbleed", "Group: rack1", "web140"))


def test_names_and_output_stay_text_on_the_page_in_links_and_in_a_spreadsheet(show, tmp_path):
    page = show("odd")
    assert f"{ODD_NAME}0" in rows(page) and page.find("#gaps pre").get_property("textContent") == ODD_NAME
    written = downloaded(page, tmp_path)
    cells = [cell for row in csv.reader(written.splitlines()) for cell in row]
    assert f"'{ODD_NAME}0" in cells and not [cell for cell in cells if cell.startswith(("=", "+", "@"))]
    assert all(line.startswith('"') for line in written.splitlines())
    page.find("tr.host button").click()
    page.load(page.find(".own-link a").get_property("href"))
    assert rows(page) == [f"{ODD_NAME}-current"]
    page.load(page.current_url + "&<img src=x>=<img src=x>&q=<img%20src=x>&sort=%&by=constructor")
    assert page.title == "What the mitigations cost" and not page.texts("img") and not rows(page)
