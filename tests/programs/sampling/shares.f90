! Spends CPU time in `heavy` and `light` at 3 : 1.
module kernels
  implicit none
  real(8), volatile :: sink = 0
contains
  subroutine heavy(steps)
    integer, intent(in) :: steps
    integer :: i
    real(8) :: x
    x = sink
    do i = 1, 3*steps
      x = x*0.999d0 + 0.5d0
    end do
    sink = x
  end subroutine

  subroutine light(steps)
    integer, intent(in) :: steps
    integer :: i
    real(8) :: x
    x = sink
    do i = 1, steps
      x = x*0.999d0 + 0.5d0
    end do
    sink = x
  end subroutine
end module

program shares
  use kernels
  implicit none
  real :: seconds
  seconds = 0
  do while (seconds < 0.6)
    call heavy(500000)
    call light(500000)
    call cpu_time(seconds)
  end do
end program
