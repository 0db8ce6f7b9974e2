package async

// A Signal tells one goroutine that something has changed. That goroutine receives from the channel.
// Notifications that arrive while it is busy are merged into one.
type Signal chan struct{}

// NewSignal returns a Signal without a pending notification.
func NewSignal() Signal { return make(Signal, 1) }

// Notify sends a notification. It never blocks, and does nothing on a nil Signal.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
