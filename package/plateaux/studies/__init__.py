"""The reproduction of two papers: Hondou's on the tent map, and Asakawa's on XOR.

Start with `reproduction`, which takes these steps:

1. `design` says what to simulate.
2. `evidence` times and measures the runs, with the help of `ensemble`.
3. `transition_claims`, `order_claims` and `hessian_claims` state each claim as effects with
   margins, which `verdicts` judges.
4. `page` arranges the verdicts with the `figures` and the further `findings`.
"""
