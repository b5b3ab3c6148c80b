"""How influence is shown."""

from trustai.stages import Listing, Plot, View

VIEW = View(
    digits=4,
    meanings={
        "coefficient": "The estimate on all rows, with a normal interval.",
        "dropped": "To first order, the fewest rows whose removal changes the sign, the significance, or both.",
        "enough": "A number of rows, along the same ranking, whose removal a refit shows to make the change.",
        "refit_estimate": "The coefficient once those rows are dropped.",
        "predicted_change": "To first order, how far dropping the most influential fraction alpha moves the result.",
        "refit_change": "How far it does move when the model is fitted again without those rows.",
        "slope": "Of the error against the sample size, on logarithmic axes. The theorems give -1 for a regression.",
        "effective_dimension": "The mean of g' H^-1 g, which takes the number of parameters' place in the theorems.",
        "least_eigenvalue": "Of the population's Hessian.",
        "damping": "What was added to the Hessian's diagonal.",
        "query_loss": "The mean loss of the queries.",
        "residual": "The largest |H u - v| / |v| that the solver left.",
        "hessian_products": "The solver's products of the Hessian with each vector, in passes over all rows.",
    },
    plots=[
        Plot(
            table="convergence", title="Error against the sample size", x="size", y="error", panel="quantity",
            band=("low", "high"), guide="rate", log=True,
            caption="The dashed line falls at the theorem's rate, from the first error.",
        ),
        Plot(
            table="solver_errors", title="Error against Hessian products", x="products", y="error", line="solver",
            log=True,
        ),
        Plot(
            table="drop_curve", title="Dropping the most influential rows", x="dropped", y="value", line="by",
            panel="change", reference=0,
            caption="The estimate, or the end of its interval, that must cross zero for the conclusion to change.",
        ),
        Plot(table="losses", title="Training", x="step", y="loss", line="rows", tracked=True),
    ],
    listings=[
        Listing(table="robustness", title="Conclusions"),
        Listing(table="subset", title="The most influential subsets"),
        Listing(
            table="top", title="The most influential rows", heading=["query", "query_text"],
            caption="Influence is the slope of the query's loss or prediction in the row's weight; deletion, where "
            "given, is the predicted change from dropping the row.",
        ),
        Listing(table="unusual", title="The rows with the most influence on themselves"),
    ],
)  # fmt: skip
