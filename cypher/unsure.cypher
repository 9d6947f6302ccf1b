// The predictions that a classifier is least sure of, which are the best to check by hand.
// $property (result): The predictions.
// $k = 20: How many rows to return.
MATCH (node)
WHERE node[$property + '_confidence'] IS NOT NULL
RETURN node, node[$property] AS prediction, node[$property + '_confidence'] AS confidence
ORDER BY confidence
LIMIT $k
