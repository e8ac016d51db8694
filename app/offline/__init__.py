"""Processing of whole files: recordings, stems, mixtures, scores and features."""
