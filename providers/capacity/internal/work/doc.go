// Package work has the concurrency helpers that the other capacity packages share: a Queue that is processed in
// batches, a Group with one goroutine for each name, and a Signal that wakes a loop.
package work
