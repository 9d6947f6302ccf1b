// The values of a loaded property in one language.
// $property (text): The property, such as label.
// $language (text): The language tag, such as de. Its variants, such as de-AT, count too.
// $k = 100: How many values to return.
MATCH (n:Resource)
WHERE n[$property] IS NOT NULL
UNWIND split(n.kgx_terms, '|') AS term
WITH n, term, split(term, ' ') AS parts
WHERE parts[1] = $property AND parts[2] + '-' STARTS WITH '@' + toLower($language) + '-'
// A term holds a short text itself, and otherwise its place in the property's list.
WITH n, substring(term, size(parts[0] + parts[1] + parts[2]) + 3) AS stated,
  coalesce(n[$property + '_all'], [n[$property]]) AS values
WITH n, values, CASE
  WHEN stated STARTS WITH '=' THEN substring(stated, 1)
  ELSE values[toInteger(split(substring(stated, 1), ':')[0])]
END AS value
WHERE value IN values
RETURN DISTINCT n.uri AS key, value
LIMIT $k
