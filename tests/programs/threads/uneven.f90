! Thread 1 idles for half of a parallel region. Each thread prints the seconds that it worked.
program uneven
  use iso_c_binding
  use omp_lib
  implicit none
  interface
    subroutine usleep(microseconds) bind(c)
      import :: c_int
      integer(c_int), value :: microseconds
    end subroutine
  end interface
  integer, parameter :: half = 400000
  integer(omp_lock_kind) :: lock
  double precision :: worked(0:1), start
  integer :: thread

  call omp_init_lock(lock)
  !$omp parallel num_threads(2) private(start, thread) ! uneven
  start = omp_get_wtime()
  thread = omp_get_thread_num()
  call usleep((2 - thread) * half)
  worked(thread) = omp_get_wtime() - start
  call omp_set_lock(lock)
  call omp_unset_lock(lock)
  !$omp end parallel
  call usleep(half)
  print '(f8.6, 1x, f8.6)', worked
end program
