# The simple loader that Julia users write by hand: threads copy fresh samples into a fresh batch.
#
#     julia --threads N simple_loader.jl EPOCHS

const BATCH, BATCHES = 1024, 6

function load_batch()
    images, labels = Array{Float32}(undef, 224, 224, 3, BATCH), zeros(Int, BATCH)
    Threads.@threads for row in 1:BATCH
        images[:, :, :, row] = rand(Float32, 224, 224, 3)
        labels[row] = row % 1000
    end
    images, labels
end

epochs = map(1:parse(Int, ARGS[1])) do _
    seconds = @elapsed foreach(_ -> load_batch(), 1:BATCHES)
    """{"samples": $(BATCH * BATCHES), "seconds": $seconds, "bytes": $(Sys.maxrss())}"""
end
println("""{"epochs": [$(join(epochs, ", "))], "peak_bytes": $(Sys.maxrss())}""")
