"""The analyses that are about the fort: where on its field each agent goes, and the roles that follow from that."""
