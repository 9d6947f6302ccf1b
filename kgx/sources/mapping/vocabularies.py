"""Well-known vocabularies: their usual prefixes, and the terms whose short names nothing else may take."""

from kgx.sources.triples import RDF, RDFS, XSD

OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"

PREFIXES = {
    RDF: "rdf",
    RDFS: "rdfs",
    XSD: "xsd",
    OWL: "owl",
    SKOS: "skos",
    "http://www.w3.org/ns/prov#": "prov",
    "http://www.w3.org/ns/dcat#": "dcat",
    "http://www.w3.org/ns/org#": "org",
    "http://www.w3.org/ns/shacl#": "sh",
    "http://www.w3.org/2006/vcard/ns#": "vcard",
    "http://www.w3.org/2003/01/geo/wgs84_pos#": "geo",
    "http://purl.org/dc/elements/1.1/": "dc",
    "http://purl.org/dc/terms/": "dct",
    "http://xmlns.com/foaf/0.1/": "foaf",
    "http://schema.org/": "schema",
    "https://schema.org/": "schema",
    "http://dbpedia.org/ontology/": "dbo",
    "http://dbpedia.org/property/": "dbp",
    "http://dbpedia.org/resource/": "dbr",
    "http://www.wikidata.org/entity/": "wd",
    "http://www.wikidata.org/prop/direct/": "wdt",
    "https://dblp.org/rdf/schema#": "dblp",
    "http://example.org/": "ex",
}

# Words that other vocabularies use in senses of their own, such as type, range and first, are not here.
FIXED_IRIS = {
    name: namespace + name
    for namespace, names in {
        RDF: ["reifies"],
        RDFS: ["label", "comment", "subClassOf", "subPropertyOf", "seeAlso", "isDefinedBy"],
        OWL: ["sameAs", "equivalentClass", "equivalentProperty", "inverseOf", "disjointWith"],
        SKOS: ["prefLabel", "altLabel"],
    }.items()
    for name in names
} | {"rdf_item": f"{RDF}_"}
FIXED_NAMES = {iri: name for name, iri in FIXED_IRIS.items()}
