//! The live control plane: rows, a command and the time give writes, records and a reply.
