"""What a shared dataset needs: a card, the licences of its sources, and no local paths."""
