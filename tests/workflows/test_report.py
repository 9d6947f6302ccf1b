from html.parser import HTMLParser

from kgx.cli.main import main

MARKUP = '<script>alert("x")</script><img src="a">'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_has_every_section_loads_nothing_and_keeps_names_as_text(db, films, tmp_path):
    db.load(films)
    db.execute("MATCH (n:Genre {label: 'Drama'}) SET n.label = $name, n:$($name)", name=MARKUP)
    db.train("transe", write="embedding", dim=8, epochs=2)
    db.report(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    headings = {
        "Central nodes",
        "Communities",
        "Embedding map",
        "Model scores",
        "Data quality",
        "Statistics",
        "Schema",
    }
    assert {*headings, MARKUP, "Robert De Niro", "mrr"} < set(page.texts)
    assert ("script" in page.tags, page.tags.count("circle")) == (False, db.graph().node_count)
    assert all(address.startswith(("#", "data:")) for address in page.addresses)


def test_a_file_is_reported_without_a_database_and_its_faults_are_counted(tmp_path):
    (tmp_path / "a.tsv").write_text("a\tp\ta\nb\tp\tc\nB\tp\tc\n")
    assert main(["report", str(tmp_path / "a.html"), "--from", str(tmp_path / "a.tsv")]) == 0
    texts = Page(tmp_path / "a.html").texts
    assert texts[texts.index("Relationships from a node to itself") + 1] == "1"
