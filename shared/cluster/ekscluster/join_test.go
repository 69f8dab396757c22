package ekscluster

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster"
)

// fill sets every field that can be reached from a value.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString("x")
	case reflect.Int, reflect.Int64:
		v.SetInt(1)
	case reflect.Interface:
		v.Set(reflect.ValueOf(errors.ErrUnsupported))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	case reflect.Struct:
		if at, isTime := v.Addr().Interface().(*time.Time); isTime {
			*at = time.Unix(1, 0)
			return
		}
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	default:
		panic("fill lacks a case for " + v.Type().String())
	}
}

func TestJoinCarriesEveryField(t *testing.T) {
	var full cluster.Outcome
	want := reflect.ValueOf(&full).Elem()
	fill(want)
	full.Releases[0].Stage = "failed"
	for side, joined := range map[string]cluster.Outcome{"first": join(full, nothing()), "second": join(nothing(), full)} {
		for i := range want.NumField() {
			if got := reflect.ValueOf(joined).Field(i); !reflect.DeepEqual(got.Interface(), want.Field(i).Interface()) {
				t.Errorf("%s of the %s part: got %+v, want %+v", want.Type().Field(i).Name, side, got, want.Field(i))
			}
		}
	}
}
