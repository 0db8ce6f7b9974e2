package async

import (
	"sync"
	"testing"
)

func TestDispatcherKeepsEachSendersOrder(t *testing.T) {
	const senders, messages = 4, 5000
	var group Group
	var next [senders]int
	dispatcher := Dispatcher[[2]int]{Group: &group, Handle: func(m [2]int) {
		if next[m[0]] == m[1] {
			next[m[0]]++
		}
	}}
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := range messages {
				dispatcher.Enqueue([2]int{sender, i})
			}
		})
	}
	sending.Wait()
	group.Close()
	if next != [senders]int{messages, messages, messages, messages} {
		t.Errorf("delivered in order: %v", next)
	}
}
