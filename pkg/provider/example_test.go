package provider_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/bindery-kcp/bindery/pkg/provider"
)

// This page lists the regions that a provider keeps as ConfigMaps. Put it into Provider.Pages.
func ExamplePage() {
	page := provider.Page{
		Name:  "regions",
		Title: "Regions",
		Read: func(ctx context.Context, reader client.Reader) ([]provider.Section, error) {
			var regions corev1.ConfigMapList
			if err := reader.List(ctx, &regions, client.InNamespace("regions")); err != nil {
				return nil, err
			}
			section := provider.Section{Columns: []string{"Region", "State"}}
			for _, region := range regions.Items {
				state := provider.Cell{Text: "Open", State: provider.StateGood}
				if region.Data["closed"] == "true" {
					state = provider.Cell{Text: "Closed", State: provider.StateBad}
				}
				section.Rows = append(section.Rows, []provider.Cell{{Text: region.Name}, state})
			}
			return []provider.Section{section}, nil
		},
	}

	// A test of a page needs no server.
	reader := fake.NewFakeClient(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "regions", Name: "eu"}})
	sections, err := page.Read(context.Background(), reader)
	if err != nil {
		panic(err)
	}
	for _, row := range sections[0].Rows {
		fmt.Println(row[0].Text, row[1].Text)
	}
	// Output: eu Open
}
