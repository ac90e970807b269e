"""Datasets on the Hugging Face Hub or in object storage, of which only what is needed is fetched."""
