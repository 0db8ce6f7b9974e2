// Package ledger is the record, in the provider workspace, of which buyer has which instance.
//
// The record consists of Instance and Transaction objects. A Ledger is one replica's in-memory view of those, and
// of the Offerings, Peers and TenantClusters. Every other capacity package reads and writes through it.
//
// Three rules ensure that nothing is sold twice. They hold for any number of writers, however stale their views:
//
//  1. An Instance has at most one holder. It gets one only by an update whose resourceVersion is that of a state
//     in which it was free.
//  2. A Transaction is committed by a single write, and only to Instances whose holder is its current attempt.
//  3. An Instance loses its holder only for a reason that can never become false again. See Abandoned.
package ledger
