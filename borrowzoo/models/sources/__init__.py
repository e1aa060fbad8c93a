"""What the models of one parameter a source have in common: MEM, SourceMixture and BasketMEM."""
