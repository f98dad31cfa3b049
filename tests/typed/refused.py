"""A type checker must refuse every line below the import. It is never run."""

import simcore

simcore.similarity("links.csv", topk="ten")
simcore.similarity("links.csv", topk=10)
simcore.similarity("links.csv", top_k="ten")
simcore.similarty("links.csv")
simcore.similarity("links.csv", ["jac", "md"]).toarray()
simcore.read("links.csv", format="basket")
simcore.compute("links.csv", "similar.h5").neighbors("7")
simcore.compute("links.csv").neighbours("7")
simcore.recommend("links.csv", output="lists.csv")[0]
simcore.evaluate("links.csv", threads="two")
simcore.stability("links.csv", "study", repeat=2)
simcore.measures().to_panda()
simcore.open(7)
