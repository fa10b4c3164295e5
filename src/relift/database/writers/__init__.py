"""One writer per format. Each fills a draft, which `targets` then puts in place."""
