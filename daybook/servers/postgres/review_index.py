"""The condition of the index `labels_to_review`. A query must repeat it to use the index."""

UNCERTAIN = 0.7  # a confidence below this
# Few labels, so their index costs a batch little.
TO_REVIEW = f"state in ('refused', 'failed') or confidence < {UNCERTAIN}"
