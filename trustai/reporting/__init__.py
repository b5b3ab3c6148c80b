"""Results out: Polars frames, exports, the HTML report and W&B. It knows no method by name."""
