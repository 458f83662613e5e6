"""Each channel's memory: text in SQL, vectors in Pinecone or beside the text."""
