// Package async holds the runtime's helpers for goroutines: groups that can be waited for, signals,
// backoff, and a dispatcher that needs a goroutine only while it has work.
//
// It knows nothing of kcp, and every other package of the runtime may import it.
package async
