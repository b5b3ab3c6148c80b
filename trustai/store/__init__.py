"""Results kept: plain files, written by rename, that are safe on NFS and Lustre. docs/store.md gives the layout."""
