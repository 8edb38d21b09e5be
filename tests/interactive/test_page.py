"""Whole meetings in a real browser."""

import re
import zipfile

from playwright.sync_api import expect

from tests.interactive.meetings import logged, meeting

TABLET = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}
WORDS = {"selected": "Shortlisted", "accept": "Accepted", "refer": "Referred", "reject": "Rejected"}
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def tab_to(page, target, key="Tab"):
    for _ in range(80):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press(key)
    raise AssertionError(f"the keyboard does not reach {target}")


def shows(page, answer):
    """Every card has the server's verdict in words, and the shortlist its picks in order."""
    for index, standing in enumerate(answer["standings"]):
        expect(page.locator(f"#gallery [data-index='{index}'] .state")).to_have_text(WORDS[standing])
    picks = page.locator("#shortlist .card").evaluate_all("cards => cards.map(card => +card.dataset.index)")
    assert picks == answer["shortlist"]


def test_a_whole_meeting_by_keyboard(committee, visit):
    with meeting(committee.evaluator, committee.offers) as client:
        page = visit(client)
        keys = page.keyboard
        shows(page, client.post("/what-if", json={}).json())
        expect(page.locator("#gallery [data-index='0'] .title")).to_have_text("<b>x</b>")

        tab_to(page, page.get_by_role("link", name="Skip to the works"))
        keys.press("Enter")
        tab_to(page, page.get_by_role("button", name="Add a work"))
        with page.expect_file_chooser() as chooser:
            keys.press("Enter")
        chooser.value.set_files(committee.newcomer)
        expect(page.get_by_label("Title", exact=True)).to_be_focused()
        keys.type("A newcomer\tGenerator 99\n")
        expect(page.get_by_role("heading", name="A newcomer")).to_be_focused()
        record = client.get("/records").json()[-1]
        expect(page.locator("#view")).to_contain_text(
            record["explanation"]["counterfactual"]["text"].split(". ")[0]
        )
        expect(page.locator("#view .map")).to_be_visible()

        tab_to(page, page.get_by_label("Reason"))
        keys.type("It completes a pair.")
        before = logged()
        tab_to(page, page.get_by_role("slider", name="Threshold"), "Shift+Tab")
        keys.press("End")
        expect(page.get_by_role("status")).to_contain_text("What-if, not the policy")
        expect(page.locator("#view")).to_contain_text("This is a what-if")
        shows(page, client.post("/what-if", json={"threshold": 1}).json())

        tab_to(page, page.get_by_role("button", name="Propose this change"), "Shift+Tab")
        with page.expect_download() as download:
            keys.press("Enter")
        assert b"threshold: 1;" in zipfile.ZipFile(download.value.path()).read("policy.aesml")
        assert logged() == before

        tab_to(page, page.get_by_role("radio", name="Accept"))
        keys.press("Space")
        tab_to(page, page.get_by_label("Decided by"))
        keys.type("The chair\n")
        expect(page.locator(".recorded")).to_contain_text("It completes a pair.")
        assert logged("ruling") == [("newcomer.npy", "accept")]

        tab_to(page, page.get_by_role("link", name="All candidates"), "Shift+Tab")
        keys.press("Enter")
        expect(page.locator("#gallery [data-index='20'] a")).to_be_focused()
        expect(page.locator("#gallery [data-index='20']")).to_contain_text("Committee: accepted")


def test_a_meeting_on_a_tablet(committee, visit):
    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= 768

    with meeting(committee.evaluator, committee.offers) as client:
        page = visit(client, **TABLET)
        page.get_by_label("How scores are combined").select_option("lexicographic")
        page.get_by_role("button", name="Move Trustees up").tap()
        slider = page.get_by_role("slider", name=re.compile("Trustees: coherence"))
        assert slider.bounding_box()["height"] >= 44 and fits()
        slider.fill("-0.5")
        edits = {"aggregate": "lexicographic", "priority": ["Trustees", "Curators"]}
        answer = client.post("/what-if", json=edits | {"weights": {"Trustees": {"coherence": -0.5}}}).json()
        expect(page.locator("#gallery [data-index='0'] .number")).to_have_text(answer["scores"][0])
        shows(page, answer)
        changed = sum(now != was for now, was in zip(answer["standings"], answer["declared"], strict=True))
        page.get_by_label("Show", exact=True).select_option("changed")
        expect(page.locator("#gallery .card:visible .was")).to_have_count(changed)

        page.get_by_role("slider", name=re.compile("Trustees: divergence")).fill("0")
        slider.fill("0")
        expect(page.get_by_role("alert")).to_contain_text("The weights of Trustees come to zero")
        page.get_by_role("button", name="Reset").tap()
        expect(page.get_by_role("status")).to_contain_text("Declared policy")
        expect(page.get_by_role("button", name="Propose this change")).to_be_disabled()

        page.evaluate(DROP, ["dropped.npy", list(committee.newcomer.read_bytes())])
        page.get_by_role("button", name="Judge it").tap()
        expect(page.locator("#view")).to_contain_text("It must be attributed.")
        assert fits()
        page.get_by_label("Work to compare with").select_option(label="<b>x</b>")
        page.get_by_role("button", name="Compare").tap()
        expect(page.locator(".pair h3")).to_have_text(["dropped.npy", "<b>x</b>"])
        assert fits()
