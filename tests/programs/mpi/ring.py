"""Each rank passes 10 doubles on."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
out, into = array("d", [world.rank + 1] * 10), array("d", [0] * 10)
request = world.Irecv([into, MPI.DOUBLE], MPI.ANY_SOURCE)
world.Send([out, MPI.DOUBLE], (world.rank + 1) % world.size)
request.Wait()
world.Allreduce(MPI.IN_PLACE, [into, 3, MPI.DOUBLE])
world.Barrier()
if world.rank == 0:
    print(f"sum {into[0]:.0f}")
