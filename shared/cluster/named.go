package cluster

// Named gives what each object names, by object. It is nil if the run found none.
func (o Outcome) Named() map[string]string {
	if len(o.Images) == 0 {
		return nil
	}
	named := make(map[string]string, len(o.Images))
	for _, img := range o.Images {
		named[img.Object] = img.Image
	}
	return named
}
