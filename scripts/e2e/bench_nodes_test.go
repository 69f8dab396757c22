//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

// BenchmarkNodes sets amiferry nodes beside the AWS CLI's two listings, of 10,000 instances and 200 images.
func BenchmarkNodes(b *testing.B) {
	const instances, images, pageSize = 10000, 200, 1000
	amiferry, aws := binary(b, "scripts/amiferry"), filepath.Join(programs.Root(b), ".tools", "awscli", "bin", "aws")
	ec2 := ec2sim.New(clock.Real{})
	var ids []string
	for i := range images {
		built := time.Now().AddDate(0, 0, -i)
		ids = append(ids, nodesim.Publish(ec2, home, "amazon-eks-node-al2023-x86_64-standard-1.33-v"+built.Format("20060102"), built))
	}
	pages := instancePages(b, instances, pageSize, ids)
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		body, _ := io.ReadAll(r.Body)
		if form, _ := url.ParseQuery(string(body)); form.Get("Action") == "DescribeInstances" {
			page, _ := strconv.Atoi(form.Get("NextToken"))
			_, _ = w.Write(pages[page])
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		ec2.ServeHTTP(w, r)
	}))
	defer server.Close()

	measure := func(name, program string, lines ...string) (cpu time.Duration) {
		var peak int64
		var out bytes.Buffer
		for _, line := range lines {
			cmd := exec.Command(program, strings.Fields(line)...)
			cmd.Env = programs.Env(b, "AWS_DEFAULT_REGION="+home, "AWS_ENDPOINT_URL="+server.URL, "AWS_ACCESS_KEY_ID=a", "AWS_SECRET_ACCESS_KEY=b")
			cmd.Stdout = &out
			peak = max(peak, programs.RunForPeak(b, cmd))
			cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
		if listed := bytes.Count(out.Bytes(), []byte(`"i-0`)); listed != instances {
			b.Fatalf("%s listed %d instances", name, listed)
		}
		b.ReportMetric(cpu.Seconds(), name+"-CPU-s")
		b.ReportMetric(float64(peak)/1e6, name+"-peak-MB")
		b.ReportMetric(float64(calls.Swap(0)), name+"-calls")
		return cpu
	}
	ours := measure("amiferry", amiferry, "nodes -o json")
	theirs := measure("aws", aws, "ec2 describe-instances --page-size "+strconv.Itoa(pageSize), "ec2 describe-images --image-ids "+strings.Join(ids, " "))
	b.ReportMetric(float64(ours)/float64(theirs), "CPU-ratio")
	b.ReportMetric(0, "ns/op")
}

// instancePages has every field that EC2 gives of a node. The simulator gives only those that amiferry reads.
func instancePages(b *testing.B, count, pageSize int, images []string) (pages [][]byte) {
	reservation, err := os.ReadFile("testdata/reservation.xml")
	programs.Must(b, err)
	for start := 0; start < count; start += pageSize {
		page := []byte(`<?xml version="1.0" encoding="UTF-8"?><DescribeInstancesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"><reservationSet>`)
		for i := start; i < start+pageSize; i++ {
			var tags strings.Builder
			for key, value := range (nodesim.Group{Platform: inventory.NodeGroup, Cluster: fmt.Sprint("cluster-", i%50), Name: fmt.Sprint("group-", i%200)}).TagsOf(i) {
				fmt.Fprintf(&tags, "<item><key>%s</key><value>%s</value></item>", key, value)
			}
			page = append(page, strings.NewReplacer("SERIAL", fmt.Sprintf("%017x", i), "IMAGE", images[i%len(images)], "TAGS", tags.String(), "\n", "").Replace(string(reservation))...)
		}
		page = append(page, "</reservationSet>"...)
		if start+pageSize < count {
			page = fmt.Appendf(page, "<nextToken>%d</nextToken>", len(pages)+1)
		}
		pages = append(pages, append(page, "</DescribeInstancesResponse>"...))
	}
	return pages
}
