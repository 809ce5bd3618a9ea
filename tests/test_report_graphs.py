"""A real report carries the graphs that the page draws."""


def test_report_holds_triples_and_links(detector):
    reply = "Hello! 🙂\n\nInes Calder founded the museum. The museum holds 300 paintings."
    history = [
        {"role": "user", "content": "Who is Ines Calder?"},
        {"role": "assistant", "content": "She is a painter."},
    ]
    report = detector.check(reply, prompt="What else?", history=history)
    first, second = report.sentences
    worded = [
        [reply[span.start : span.end] for span in (triple.subject, triple.verb, triple.object)]
        for triple in first.triples
    ]
    assert worded == [["Ines Calder", "founded", "museum"]]
    assert (first.links, second.links) == ([], [0])
    assert report.attention[-1].origin == "response"
    assert 0 in report.attention[-1].links
    assert 2 not in report.attention[-1].links
