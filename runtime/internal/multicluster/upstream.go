package multicluster

import (
	"fmt"
	"reflect"

	"github.com/go-logr/logr"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"
)

// multicluster-runtime's builder has no hook to wrap a controller's reconciler or logger, and its manager's
// Add gets only the finished controller. The two fields that hold them are exported, but the struct is
// internal to controller-runtime, so this file reaches them by reflection. No other code here does.

type logConstructor = func(*mcreconcile.Request) logr.Logger

// controllerFields points at two fields of the controller-runtime controller in a multicluster-runtime controller.
type controllerFields struct {
	reconciler     *mcreconcile.Reconciler
	logConstructor *logConstructor
}

// upstreamPackage is the import path of the package that defines multicluster-runtime's controller.
var upstreamPackage = reflect.TypeFor[mccontroller.Controller]().PkgPath()

// CheckInstrumentable returns an error if runnable is multicluster-runtime's own controller, and no longer has
// the fields that Bindery sets. Such a controller would reconcile without the Lease, so it must not be started.
func CheckInstrumentable(runnable any) error {
	controller, ok := runnable.(mccontroller.Controller)
	if !ok || dereference(reflect.ValueOf(controller)).Type().PkgPath() != upstreamPackage {
		return nil
	}
	if _, err := fieldsOf(controller); err != nil {
		return fmt.Errorf("this program was built with a version of controller-runtime or multicluster-runtime that Bindery "+
			"cannot run controllers of: %w; use the versions in Bindery's go.mod", err)
	}
	return nil
}

func fieldsOf(controller mccontroller.Controller) (controllerFields, error) {
	inner, err := fieldByName(reflect.ValueOf(controller), "TypedController")
	if err != nil {
		return controllerFields{}, err
	}
	var fields controllerFields
	fields.reconciler, err = fieldPointer[mcreconcile.Reconciler](inner, "Do")
	if err != nil {
		return controllerFields{}, err
	}
	fields.logConstructor, err = fieldPointer[logConstructor](inner, "LogConstructor")
	if err != nil {
		return controllerFields{}, err
	}
	return fields, nil
}

func fieldPointer[T any](parent reflect.Value, name string) (*T, error) {
	field, err := fieldByName(parent, name)
	if err != nil {
		return nil, err
	}
	if !field.CanSet() {
		return nil, fmt.Errorf("the controller's field %s cannot be set", name)
	}
	pointer, ok := reflect.TypeAssert[*T](field.Addr())
	if !ok {
		return nil, fmt.Errorf("the controller's field %s has the type %s, not %s", name, field.Type(), reflect.TypeFor[T]())
	}
	return pointer, nil
}

func fieldByName(parent reflect.Value, name string) (reflect.Value, error) {
	parent = dereference(parent)
	if parent.Kind() == reflect.Struct {
		if field := parent.FieldByName(name); field.IsValid() {
			return field, nil
		}
	}
	return reflect.Value{}, fmt.Errorf("the controller has no field %s", name)
}

// dereference follows pointers and interfaces as far as they are not nil.
func dereference(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		if v.IsNil() {
			break
		}
		v = v.Elem()
	}
	return v
}
