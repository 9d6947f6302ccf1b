"""Invented data in the shapes of dblp, IMDb and DBpedia."""

DBLP_TURTLE = """
@prefix : <https://dblp.org/rdf/schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@base <https://dblp.org/> .

<rec/conf/semweb/One20> a :Publication, :Inproceedings ; :title "Graphs of H2O." ;
    <http://www.w3.org/2000/01/rdf-schema#label> "Zoë Example et al.: Graphs of H2O. (2020)" ;
    :yearOfPublication "2020"^^xsd:gYear ; :publishedIn "ISWC (1)" ;
    :publishedInStream <streams/conf/semweb> ;
    :doi <https://doi.org/10.5220/1> ; :primaryDocumentPage <https://doi.org/10.5220/1> ;
    :documentPage <https://10.5220/1> ; :publishedAsPartOf <rec/conf/semweb/2020> ;
    <http://purl.org/spar/datacite/hasIdentifier> [ a <http://purl.org/spar/datacite/ResourceIdentifier> ] ;
    :authoredBy <pid/1/1>, <pid/2/2> ; :createdBy <pid/1/1>, <pid/2/2> ;
    :hasSignature
        [ a :AuthorSignature ; :signatureOrdinal 2 ; :signatureCreator <pid/2/2> ;
          :signatureDblpName "Al Sample" ],
        [ a :AuthorSignature ; :signatureOrdinal 3 ; :signatureCreator <pid/2/2> ;
          :signatureDblpName "Al Sample" ],
        [ a :AuthorSignature ; :signatureOrdinal 1 ; :signatureCreator <pid/1/1> ;
          :signatureDblpName "Z. Example" ] .
<rec/conf/semweb/2020> a :Publication, :Editorship ; :title "Proceedings." ;
    :yearOfPublication "2020"^^xsd:gYear ; :publishedIn "ISWC (1)" ;
    :publishedInStream <streams/conf/semweb> ; :editedBy <pid/1/1> ;
    :hasSignature [ a :EditorSignature ; :signatureOrdinal 1 ; :signatureCreator <pid/1/1> ] .
<rec/journals/trial/Two10> a :Publication, :Article ; :title "Trees & Roots." ;
    :yearOfPublication "2010" ; :publishedIn "J. Trials" ; :publishedInJournalVolume "4" ;
    :publishedInStream <streams/journals/trial> ; :authoredBy <pid/3/3>, <pid/1/1> ;
    :hasSignature
        [ :signatureOrdinal 1 ; :signatureCreator <pid/3/3> ; :signatureDblpName "Bo Signed 0002" ],
        [ :signatureOrdinal 2 ; :signatureCreator <pid/1/1> ] .
<pid/1/1> a :Creator, :Person ; :primaryCreatorName "Zoë Example" ; :primaryAffiliation "Example University" ;
    :orcid <https://orcid.org/0000-0000-0000-0001> .
<pid/2/2> a :Creator, :AmbiguousCreator ; :primaryCreatorName "Al Sample" .
"""

DBLP_XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE dblp SYSTEM "dblp.dtd">
<dblp>
<www key="homepages/1/1"><author>Zo&euml; Example</author><author>Z. Example</author><title>Home Page</title>
<note type="affiliation">Example University</note><url>https://orcid.org/0000-0000-0000-0001</url></www>
<inproceedings key="conf/semweb/One20"><author>Z. Example</author><author>Al Sample</author>
<author>Al Sample</author><title>Graphs of H<sub>2</sub>O.</title><year>2020</year>
<booktitle>ISWC (1)</booktitle><ee>https://doi.org/10.5220/1</ee><ee>https://10.5220/1</ee>
<crossref>conf/semweb/2020</crossref></inproceedings>
<proceedings key="conf/semweb/2020"><editor>Zoë Example</editor><title>Proceedings.</title><year>2020</year>
<booktitle>ISWC (1)</booktitle><stream>streams/conf/semweb</stream></proceedings>
<article key="journals/trial/Two10"><author>Bo Signed 0002</author><author>Zo&euml; Example</author>
<title>Trees &amp; Roots.</title><year>2010</year><journal>J. Trials</journal><volume>4</volume></article>
<www key="homepages/2/2" publtype="disambiguation"><author>Al Sample</author></www>
<www key="homepages/3/3"><author>Bo Signed 0002</author></www>
<www key="homepages/4/4"><crossref>homepages/3/3</crossref></www>
</dblp>
""".encode("latin-1")

# Bars stand for tabs.
_IMDB = {
    "title.basics": r"""
tconst|titleType|primaryTitle|originalTitle|isAdult|startYear|endYear|runtimeMinutes|genres
tt9000001|movie|"Unclosed Quote|"Unclosed Quote|0|1999|\N|101|Drama,Sci-Fi
tt0000002|movie|NA|Sans Objet|0|2010|\N|\N|Drama
tt0000003|tvSeries|Serial|Serial|0|2011|2012|30|\N
tt0000004|tvEpisode|Pilot|Pilot|0|\N|\N|30|\N
""",
    "title.ratings": """tconst|averageRating|numVotes
tt9000001|7.5|30000
tt0000002|6.0|12
tt0000003|8.1|50000
""",
    "title.principals": r"""tconst|ordering|nconst|category|job|characters
tt9000001|1|nm0000001|actress|\N|["Twin, the \"Elder\""]
tt9000001|3|nm0000002|actor|\N|\N
tt9000001|4|nm0000002|director|\N|\N
tt0000002|1|nm0000001|actress|\N|["Zoë"]
tt0000002|2|nm0000009|production_designer|\N|\N
tt0000002|3|nm0000002|writer|novel|\N
tt0000077|1|nm0000001|actress|\N|\N
tt9000001|2|nm0000001|actress|\N|["Younger"]
""",
    "title.crew": r"""tconst|directors|writers
tt9000001|nm0000002,nm0000003|\N
tt0000003|\N|\N
""",
    "title.episode": "tconst|parentTconst|seasonNumber|episodeNumber\ntt0000004|tt0000003|1|2\n",
    "title.akas": """titleId|ordering|title|region|language|types|attributes|isOriginalTitle
tt0000002|1|Ohne Angabe|DE|de|dvd\x02video|\\N|0
""",
    "name.basics": r"""nconst|primaryName|birthYear|deathYear|primaryProfession|knownForTitles
nm0000001|Ada Example|1970|\N|actress,writer|tt0000002
nm0000002|Bo Sample|\N|\N|\N|\N
nm0000003|Cy Specimen|\N|\N|director|\N
nm0000004|Di Uncredited|\N|\N|\N|\N
""",
}
IMDB = {name: text.lstrip().replace("|", "\t") for name, text in _IMDB.items()}

DBPEDIA_TURTLE = """
@prefix : <http://dbpedia.org/resource/> .
@prefix dbo: <http://dbpedia.org/ontology/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .

:Première a dbo:Film ; rdfs:label "Première"@en, "Premiere"@de ; dbo:runtime 6000 ;
    dbo:director :Ada_Example ; dbo:starring :Bo_Sample .
<http://dbpedia.org/resource/Sequel_(film)> a dbo:Film ; dbo:director :Ada_Example .
:Ada_Example a dbo:Actor ; rdfs:label "Ada Example"@en ; dbo:birthPlace :Exampleton ; dbo:height 1.7 .
:Exampleton a dbo:City ; rdfs:label "Exampleton"@en ; dbo:country :Nowhere .
"""


def write_imdb(folder, **changed):
    """Write the tables, with other text, or none, for those named as in title_basics."""
    for name, text in IMDB.items():
        if (text := changed.get(name.replace(".", "_"), text)) is not None:
            (folder / f"{name}.tsv").write_bytes(text.encode() if isinstance(text, str) else text)
    return folder
