package sim

// HasGPUs is true of the group named "gpu". Each face gives it one of its cloud's types with a
// GPU, and a price.
func (g Group) HasGPUs() bool { return g.Name == "gpu" }
