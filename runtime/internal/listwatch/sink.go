package listwatch

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrPending is the health of a Reflector whose first attempt has not finished.
var ErrPending = errors.New("the server has not answered yet")

// Object is what a Reflector needs of the type that it decodes into.
type Object interface{ GetResourceVersion() string }

// An Item is one entry of a list or a watch. If Undecodable is set, Object is not.
type Item[T Object] struct {
	Object T
	// JSON is the text from which Object was decoded. It is valid only until the call that got the Item returns.
	JSON        []byte
	Undecodable *Undecodable
}

// Undecodable describes an object that the server holds but that does not fit its Go type, such as one
// with a string that is not a valid duration.
type Undecodable struct {
	metav1.ObjectMeta
	Err error
}

func (i Item[T]) resourceVersion() string {
	if i.Undecodable != nil {
		return i.Undecodable.ResourceVersion
	}
	return i.Object.GetResourceVersion()
}

// A Sink receives what a Reflector sees. Its methods are called from one goroutine.
type Sink[T Object] interface {
	// BeginList returns the receiver of one list.
	BeginList() List[T]
	// Update receives an object that was added, modified or deleted.
	Update(item Item[T], deleted bool)
	// ReportHealth receives the error of each failed attempt, and nil each time that a watch has opened.
	ReportHealth(error)
}

// A List receives the objects of one list as they arrive. If the list fails, Complete is never called.
type List[T Object] interface {
	Add(Item[T])
	// Complete says that the collection has no objects other than those that were added.
	Complete()
}
