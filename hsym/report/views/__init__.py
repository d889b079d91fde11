"""One module for each verb: `blocks(answer)` for documents and `record(answer)` for JSON."""
