"""The company's knowledge: a folder of pages and YouTrack's articles, searched by words and meaning."""
