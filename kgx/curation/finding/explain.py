"""The votes for a triple, as reasons."""

import numpy as np

from kgx.curation.finding import ballot as column
from kgx.curation.finding.evidence import Reason, chain, named, phrase
from kgx.curation.finding.facts import Facts
from kgx.curation.finding.paths import NO_STEP, Ints, Reach, follow
from kgx.curation.finding.rules import Rules
from kgx.curation.finding.support import Reasoner, Support

_EXAMPLES = 2
_SHOWN_SHARED = 3
# A reason is left out if it is this much weaker than the best.
_WEAKEST_SHARE = 0.2


def explain(reasoner: Reasoner, support: Support) -> list[list[Reason]]:
    """For each triple its rules, strongest first, and then the likest node that has the fact."""
    facts, reach = reasoner.facts, Reach.empty()
    explained = []
    questions = np.stack(reasoner.questions(support.triples), axis=1).tolist()
    for (node, step, answer), votes, why in zip(questions, support.votes, support.reasons, strict=True):
        reasons = []
        least = _WEAKEST_SHARE * max(votes[column.RULE], votes[column.PEERS])
        if votes[column.RULE] > least:
            reasons.append(
                _by_rule(facts, reasoner.rules[step // 2], why[column.BEST_RULE], node, answer, reach)
            )
        if votes[column.PEERS] > least:
            place = 0 if votes[column.PEERS] > votes[column.RULE] else len(reasons)
            reasons.insert(place, _by_peers(facts, node, step, answer, why))
        if votes[column.ALIKE] > 0:
            reasons += _by_likeness(facts, node, step, answer, int(why[column.BEST_PEER]))
        explained.append(reasons)
    return explained


def _by_rule(facts: Facts, rules: Rules, rule: int, node: int, answer: int, reach: Reach) -> Reason:
    steps = [int(step) for step in rules.bodies[rule] if step != NO_STEP]
    count = follow(facts.links, node, rules.bodies[rule], reach)
    middles = reach.middles[:count][reach.ends[:count] == answer, : len(steps) - 1].tolist()
    paths = [[node, *middle, answer] for middle in middles[:_EXAMPLES]]
    more = f", and {len(middles) - 1:,} more such path{'s' * (len(middles) > 2)}" if len(middles) > 1 else ""
    return Reason(
        f"{chain(facts, [facts.names[each] for each in paths[0]], steps)}{more}. Such a path means "
        f"{facts.relations[rules.step // 2]} in {rules.hits[rule]:,} of {rules.cases[rule]:,} "
        f"{'sampled ' * bool(rules.sampled[rule])}cases.",
        [link for path in paths for link in zip(path, steps, path[1:], strict=False)],
    )


def _by_peers(facts: Facts, node: int, step: int, answer: int, why: Ints) -> Reason:
    link = why[column.BEST_LINK]
    shared_step, shared = int(facts.links.steps[link]), int(facts.links.ends[link])
    is_role = bool(why[column.IS_ROLE])
    peers = facts.takers(shared_step) if is_role else facts.answers(shared, shared_step ^ 1)
    sample = peers[:: -(-len(peers) // column.MOST_PEERS)]
    holders = facts.answers(answer, step ^ 1)
    examples = sample[(holders.take(holders.searchsorted(sample), mode="clip") == sample) & (sample != node)]
    examples = examples[np.argsort(-facts.degrees[examples], kind="stable")[:_EXAMPLES]].tolist()
    links = [(node, shared_step, shared)]
    for peer in examples:
        links += [(peer, step, answer)] + [(peer, shared_step, shared)] * (not is_role)
    hits, cases = int(why[column.HITS]), int(why[column.CASES])
    return Reason(
        f"{facts.names[node]} {phrase(facts, shared_step, 'something' if is_role else shared)}. "
        f"Of {cases:,} {'sampled ' * (len(sample) < len(peers))}other{'s' * (cases > 1)} like that with "
        f"{facts.relations[step // 2]} known, {hits:,} {phrase(facts, step, answer, plural=hits > 1)}"
        f"{', such as' if hits > len(examples) else ':'} {named(facts, examples)}.",
        links,
    )


def _by_likeness(facts: Facts, node: int, step: int, answer: int, peer: int) -> list[Reason]:
    def links_of(each: int) -> np.typing.NDArray[np.int64]:
        run = slice(*facts.links.starts[each : each + 2])
        return facts.links.steps[run].astype(np.int64) << 32 | facts.links.ends[run]

    both = np.intersect1d(links_of(node), links_of(peer), assume_unique=True)
    both = both[both != (step << 32 | answer)]
    steps, ends = both >> 32, both & 0xFFFFFFFF
    if len(set(ends[ends < facts.graph.node_count])) < 2:
        return []
    rarest = np.argsort(facts.degrees[ends], kind="stable")
    shown = dict(
        list(dict(zip(ends[rarest].tolist(), steps[rarest].tolist(), strict=True)).items())[:_SHOWN_SHARED]
    )
    text = (
        f"{facts.names[peer]} {phrase(facts, step, answer)}, and shares {len(both):,} links with "
        f"{facts.names[node]}, such as to {named(facts, shown)}."
    )
    return [
        Reason(text, [(peer, step, answer), *((x, shown[end], end) for end in shown for x in (node, peer))])
    ]
